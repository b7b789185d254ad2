"""The engine: anyone may propose changes, one evaluator tries them, one objective ranks them."""
