"""The evaluation of forecasters by rolling-origin backtests."""
