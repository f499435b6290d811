# The default of parent.model.
{}
