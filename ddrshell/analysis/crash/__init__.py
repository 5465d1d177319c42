"""Why a dump exists."""
