"""A commit's message where no model has written one."""

from app.core.commits.message import CommitMessage, Task, compose
from app.workspace.interface import Workspace


def message_for(workspace: Workspace, turn: int, task: Task) -> CommitMessage:
    """For the work of the latest turn, which has that number."""
    files = workspace.file_changes(turn, {})
    return compose([task], files, workspace.commit_log([each.path for each in files]))
