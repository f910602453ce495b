"""Clients that run in a twin's sandbox on certus's own interpreter, since they need its extras.

Each is a script that reads an order on a line of JSON, and answers on one. None is imported.
"""
