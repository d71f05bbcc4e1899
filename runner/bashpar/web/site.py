"""Adds the pages to the app."""

from fastapi import FastAPI


def add_site(app: FastAPI) -> None:
    pass
