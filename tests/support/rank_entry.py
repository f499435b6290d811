"""What each rank of the fixture `on_ranks` starts with. It imports the test's module as a script imports its step."""

from pkgutil import resolve_name

from regraft.workflow.call import quick_import


def call_test_function(call):
    with quick_import():
        function = resolve_name(call.settings["function"])
    return function(**call.settings["arguments"], out=call.out)
