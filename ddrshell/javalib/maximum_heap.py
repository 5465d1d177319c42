from ddrshell.javalib.statics import OWN_LIMIT as OWN_LIMIT
from ddrshell.javalib.statics import maximum_heap as maximum_heap
