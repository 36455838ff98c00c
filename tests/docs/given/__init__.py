"""What a page of the manual takes its reader to have, in a module with the name of the page."""
