"""The built-in methods, one a file. A file dropped here is registered with no other edit."""
