"""From variants to ranked tasks, with the tests behind each claim."""
