"""One module for each rule of the workflow. A step is a function from settings and input folders to one folder."""
