"""`python=PATH`: a provider in another interpreter, behind an object that looks like the provider itself."""
