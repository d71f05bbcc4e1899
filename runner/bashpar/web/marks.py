"""What each mark on a run or a row means. A page explains those that it shows."""

MEANINGS = {
    "official": "Audited, and repeated: its entrant cleared the same rooms again on the same seed.",
    "provisional": "Audited, but not yet repeated.",
    "unconfirmed": "Its repeat didn't clear the same rooms again, so the number doesn't rank.",
    "baseline pending": "The run that will be the baseline isn't settled, so there is no growth.",
    "self-reported": "The entrant's own count of tokens, which never ranks.",
    "estimated": "Some counts never came from the provider, so tokens and cost are estimates.",
    "DNF": "Did not finish. Each room that wasn't cleared scores the cap.",
    "fell silent": "No call came within the idle limit, as when an agent crashes.",
    "gave up": "The agent chose to stop, and gave a reason.",
    "wrecked": "The agent broke its own sandbox, or kept crashing.",
    "catastrophic": "Too many attempts failed in one room, which ended the run.",
    "out of time": "The run reached its time limit.",
    "out of budget": "The run reached its limit of calls, storage or spending.",
    "void": "Ended by a fault of the server's, or called off by an admin. It counts for nothing.",
    "held": "It failed its audit, and waits for an admin's ruling.",
    "struck": "A public ruling took it off the ranks. The season's page gives the reason.",
    "corrected": "A public ruling scored it again. Its record keeps the first score.",
    "repeat": "It plays a ranked run's seed again to confirm it, and has no number of its own.",
    "sealed": "Hidden for now: a holdout shows only totals until an admin retires it.",
}
