"""Hosted agents and schedules."""
