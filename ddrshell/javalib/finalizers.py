from ddrshell.javalib.statics import queued_finalizers as queued_finalizers
