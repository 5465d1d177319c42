from ddrshell.javalib.statics import direct_buffers as direct_buffers
from ddrshell.javalib.statics import mapped_buffers as mapped_buffers
