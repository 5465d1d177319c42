from ddrshell.analysis.facts.health import Health as Health
