"""Functions of one block of rows and a current fit, whose results add up or line up."""
