"""The built-in plugins: one module and one entry point each, on the public protocol alone."""
