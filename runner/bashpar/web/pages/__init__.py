"""Each function gathers one page's values, as far as its viewer may see them. All of them block."""
