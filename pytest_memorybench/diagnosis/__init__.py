"""From a failing run's folder to the cause: the stage of each loss, what the losses share, and the commit."""
