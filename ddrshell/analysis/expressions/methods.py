"""Finds the method that a user named."""

from contextlib import suppress

from ddrshell.analysis.expressions.evaluate import evaluate
from ddrshell.analysis.expressions.values import only_user
from ddrshell.model.classes import JavaMethod
from ddrshell.model.vm import Vm
from ddrshell.plumbing.errors import Damaged, ShellError, suggestion


def find_method(vm: Vm, word: str) -> JavaMethod:
    """Return the method with an address, be it that of its code or ROM method; or `Class.name` and its signature."""
    if word[:1].isdigit() or word.startswith("("):
        address = evaluate(word, lambda: vm).as_address()
        if (code := vm.code.at(address)) and code.method:
            return code.method
        with suppress(Damaged):
            return vm.classes.method_at(address)
        if users := vm.class_files.methods_using(address):
            return only_user(word, "methods", users)
        raise ShellError(f"{address:#x} is neither a method nor in a compiled one")
    path, bracket, rest = word.partition("(")
    owner, _, name = path.rpartition(".")
    if not owner or not name:
        raise ShellError(f"'{word}' is not a method; write CLASS.NAME, or an address")
    java_class = evaluate(owner, lambda: vm).as_class(vm)
    declared = ([method for method in each.methods if method.name == name] for each in java_class.supertypes())
    overloads = next(filter(None, declared), [])
    if not overloads:
        hint = suggestion(name, [method.name for method in java_class.methods])
        raise ShellError(f"{java_class.name} has no method {name}{hint}")
    fitting = [method for method in overloads if method.signature.startswith(bracket + rest)]
    if len(fitting) == 1:
        return fitting[0]
    choices = ", ".join(sorted(f"{path}{method.signature}" for method in fitting or overloads))
    if fitting:
        raise ShellError(f"{len(fitting)} methods are named {path}; pick one: {choices}")
    raise ShellError(f"{path} has no signature {bracket}{rest}; there is {choices}")
