"""Scripts for working on the project. The extension does not include them."""
