"""The functions that generated source code consists of, written once for every language.

evonet never calls them: `translator.py` translates their syntax trees, so they use only the subset of
Python that it supports:

- `for` over `range`, `while`, `if`, conditional expressions, arithmetic, and the calls in `Translator.calls`.
- A variable is declared by its annotation. `/` divides floats and `//` non-negative integers.
- A name in upper case is a module constant, and is inlined.
- A routine that `Translator.calls` names is replaced by that language's own expression.
- A docstring is one line, and becomes a comment.
- No name is a keyword of any target language, or differs from another only by case.
"""
