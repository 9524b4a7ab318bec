"""The container format of stored files, with its versions and checksums."""
