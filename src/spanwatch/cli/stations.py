"""The summary's lines on each station."""

from spanwatch.cli.console import count
from spanwatch.resources.session import Session
from spanwatch.tables import latest

_MODELS = {"ieee738": "IEEE 738", "black_box": "black box", "grey_box": "grey box", "twin": "twin"}
_RATING = """
    SELECT {0}, if(
        expired,
        concat('Rating expired at ', until, ': use the fallback, ', amperes),
        concat('Rating: ', amperes, ' until ', until, ' (', {1}, ')'))
    FROM (SELECT *, strftime(valid_until, '%Y-%m-%d %H:%M %Z') AS until,
                 coalesce(printf('%,d A', floor(rating_a)::BIGINT), 'after the next run') AS amperes
          FROM ({2}) WHERE logged)
    ORDER BY 1"""
_NETWORK = """
    SELECT count(*), map_entries(histogram(coalesce(basis, 'unrated')))
    FROM thermal_network LEFT JOIN ({0}) USING (station) HAVING count(*) > 0"""


def station_lines(session: Session) -> list[str]:
    lines: dict[str, list[str]] = {
        station: [f"{station}: {count(rows, 'row')}"]
        for station, rows in session.rows(
            "SELECT station, count(*) FROM thermal_readings GROUP BY 1 ORDER BY 1"
        )
    }
    for station, protocol, errors in session.rows(
        """SELECT station, protocol, map(list(model), list(rmse)) FROM thermal_metrics
           WHERE fold IS NULL GROUP BY ALL"""
    ):
        folds = "unseen days" if protocol == "blocked" else "shuffled rows, which is optimistic"
        scores = [
            f"{name} {errors[model]:.2f}" for model, name in _MODELS.items() if errors.get(model)
        ]
        lines[station].append(f"  Temperature error on {folds} (RMSE, °C): {', '.join(scores)}")
    for station, rating in session.rows(
        _RATING.format("station", "basis", latest.ratings("station"))
    ):
        lines[station].append(f"  {rating}")
    for station, answer in session.rows(
        "SELECT station, answer FROM thermal_sensor_days WHERE best"
    ):
        lines[station].append(f"  {answer}")
    circuits = session.rows(
        _RATING.format("circuit", "'limited by ' || limited_by", latest.ratings("circuit"))
    )
    network = [
        f"{count(stations, 'station')} with no logs. Their ratings this hour, by basis:  "
        + ", ".join(f"{basis['value']:,} {basis['key']}" for basis in bases)
        for stations, bases in session.rows(_NETWORK.format(latest.ratings("station")))
    ]
    return [
        *network,
        *(line for ours in lines.values() for line in ours),
        *(f"Circuit {circuit}. {rating}" for circuit, rating in circuits),
    ]
