import pandas as pd
import pytest

from icing.records import analyse_all
from spanwatch.simulation.fleet import simulate_terminal


@pytest.fixture(scope="session")
def simulated_fleet():
    """The tables of 27 simulated terminals, and their true events."""
    winters = [simulate_terminal(number) for number in range(27)]
    truth = pd.concat([winter.truth for winter in winters], ignore_index=True)
    return analyse_all({winter.name: winter.readings for winter in winters}), truth
