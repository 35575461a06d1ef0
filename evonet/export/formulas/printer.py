"""Prints expressions. A subclass supplies its functions, and the primitives that read tables."""

from abc import ABC, abstractmethod
from collections.abc import Mapping

import numpy as np

from evonet.export.formulas.expressions import (
    Call,
    Expression,
    FindString,
    ReadInput,
    Search,
    Take,
    TakeLabel,
    Variable,
    VectorFunction,
    call,
)

# Each operator's symbol and precedence.
_OPERATORS = {
    "equal": ("=", 1),
    "at_most": ("<=", 1),
    "add": ("+", 2),
    "subtract": ("-", 2),
    "multiply": ("*", 3),
    "divide": ("/", 3),
}


class FormulaPrinter(ABC):
    functions: Mapping[str, str]  # templates; `{all}` stands for all the arguments
    operator_template = "{} {} {}"

    def format_expression(self, expression: Expression, outer_precedence: int = 0) -> str:
        """Print `expression`, in parentheses if its precedence is below `outer_precedence`."""
        match expression:
            case float():
                return self.format_number(expression)
            case Variable():
                return self.format_variable(expression)
            case Call(function, (left, right)) if function in _OPERATORS:
                symbol, precedence = _OPERATORS[function]
                left_text = self.format_expression(left, precedence)
                right_text = self.format_expression(right, precedence + 1)
                text = self.operator_template.format(left_text, symbol, right_text)
                return f"({text})" if precedence < outer_precedence else text
            case Call(function, arguments):
                texts = [self.format_expression(argument) for argument in arguments]
                return self.functions[function].format(*texts, all=", ".join(texts))
            case ReadInput():
                return self.format_input(expression)
            case FindString():
                return self.format_find_string(expression)
            case Search():
                return self.format_search(expression)
            case Take(table, index) if table.dtype != object and np.count_nonzero(table) <= 1:  # one-hot
                position = int(np.abs(table).argmax())
                is_selected = call("equal", index, float(position))
                return self.format_expression(call("if", is_selected, float(table[position]), 0.0))
            case Take():
                return self.format_take(expression)
            case TakeLabel():
                return self.format_take_label(expression)
            case VectorFunction():
                return self.format_vector_function(expression)
        raise NotImplementedError(f"{type(expression).__name__} is not an expression")

    # Each of these returns text that can be an operand without further parentheses.

    @abstractmethod
    def format_number(self, value: float) -> str: ...

    @abstractmethod
    def format_variable(self, variable: Variable) -> str: ...

    @abstractmethod
    def format_input(self, node: ReadInput) -> str: ...

    @abstractmethod
    def format_find_string(self, node: FindString) -> str: ...

    @abstractmethod
    def format_search(self, node: Search) -> str: ...

    @abstractmethod
    def format_take(self, node: Take) -> str: ...

    @abstractmethod
    def format_take_label(self, node: TakeLabel) -> str: ...

    @abstractmethod
    def format_vector_function(self, node: VectorFunction) -> str: ...
