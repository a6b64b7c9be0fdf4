include setup.mk
