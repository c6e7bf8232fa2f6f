"""Raw signals as other programs save them: capture files, tables, arrays and their folders."""
