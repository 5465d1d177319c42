from ddrshell.api import queued_text as queued_text
