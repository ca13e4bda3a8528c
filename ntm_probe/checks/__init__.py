"""Tests of a user's task, controller or memory for the usual mistakes."""
