install(PROGRAMS hardware_check.py TYPE BIN RENAME rdmawatch-hardware-check)
