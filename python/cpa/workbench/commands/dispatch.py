"""Executes the commands that need only the project."""

from typing import assert_never

from cpa.project.database import ChangeSet
from cpa.workbench import messages
from cpa.workbench.commands import label_commands, pattern_commands


def dispatch_command(change_set: ChangeSet, command: messages.ProjectCommand) -> str | None:
    """Add the changes of `command` to `change_set`. Return the name of any new pattern."""
    match command:
        case messages.LabelLines():
            label_commands.label_lines(change_set, command.lines, command.pattern, command.mark)
        case messages.AcceptSuggestions():
            label_commands.accept_suggestions(change_set, command.patterns_by_line)
        case messages.MarkExploitations():
            label_commands.mark_exploitations(change_set, command.patterns_by_line, command.on)
        case messages.RemoveLines():
            label_commands.remove_lines(change_set, command.lines)
        case messages.CreatePattern():
            return pattern_commands.create_pattern(
                change_set, command.name, command.texts, command.lines
            )
        case messages.DescribePattern():
            pattern_commands.update_pattern(
                change_set, command.pattern, command.name, command.texts
            )
        case messages.MovePattern():
            pattern_commands.move_pattern(change_set, command.pattern, command.index)
        case messages.MergePatterns():
            pattern_commands.merge_patterns(change_set, command.pattern, command.into)
        case messages.DeletePattern():
            pattern_commands.delete_pattern(change_set, command.pattern)
        case messages.RenumberPatterns():
            pattern_commands.renumber_patterns(change_set)
        case _:
            assert_never(command)
    return None
