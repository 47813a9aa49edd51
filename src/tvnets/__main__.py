"""Lets `python -m tvnets` stand for the `tvnets` command."""

from tvnets.cli import main

main()
