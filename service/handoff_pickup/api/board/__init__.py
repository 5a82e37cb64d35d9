"""The pages for the person who must confirm. Importing this package registers their routes."""

from handoff_pickup.api.board import list_page, workspace_page
from handoff_pickup.api.board.error_page import error_page, wants_a_page

__all__ = ["error_page", "list_page", "wants_a_page", "workspace_page"]
