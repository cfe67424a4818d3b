"""From a failing run to the commit that lost its questions, and to a short test that shows it."""
