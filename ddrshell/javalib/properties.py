from ddrshell.javalib.statics import system_properties as system_properties
