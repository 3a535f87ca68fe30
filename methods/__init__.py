"""The built-in methods, one a file. A file dropped here is registered with no other edit."""

OF_ZSLBENCH = True  # tells this package from a user's own module of the same name
