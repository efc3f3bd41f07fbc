"""Commands on stored objects of any kind: sql, list, show, drop, export, report, check, gc."""
