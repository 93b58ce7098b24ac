"""Invented exports in the layouts that historians, meters, markets and labs save, each with its right readings."""

from datetime import UTC, datetime, timedelta
from typing import NamedTuple
from zoneinfo import ZoneInfo

BERLIN, CHICAGO, LONDON = map(ZoneInfo, ("Europe/Berlin", "America/Chicago", "Europe/London"))
MINUTE, HOUR = timedelta(minutes=1), timedelta(hours=1)
MARCH = datetime(2025, 3, 17, tzinfo=UTC)


class Export(NamedTuple):
    """`series` holds each one's (time, number) pairs, under (asset, tag) or, where any name will do, a number."""

    text: str
    series: dict
    options: tuple = ()


def wave(n, level=400):
    return level + round(level * ((n * 37) % 23 - 11) / 200, 2)


def points(count=30, step=HOUR, start=MARCH, level=400):
    return [(start.astimezone(UTC) + n * step, wave(n, level)) for n in range(count)]


def one(header, line, readings=None, zone=UTC, options=()):
    """A table of one series, whose lines are made by `line(local time, value, number)`."""
    readings = readings or points()
    lines = [line(time.astimezone(zone), value, n) for n, (time, value) in enumerate(readings)]
    options += () if zone is UTC else ("--timezone", zone.key)
    return Export("\n".join(filter(None, [header, *lines])) + "\n", {0: readings}, options)


def comma(value):
    return str(value).replace(".", ",")


def shifted(time, by):
    return (time.astimezone(UTC) + by).astimezone(time.tzinfo)


def days_from(zone, *date, step=HOUR, days=3):
    """The ends of all the periods of some local days."""
    start = datetime(*date, tzinfo=zone)
    count = ((start + timedelta(days)).astimezone(UTC) - start.astimezone(UTC)) // step
    return points(count, step, start + step)


def period(end, step):
    """The local day of the period that ends then, and its number counted from midnight."""
    day = shifted(end, -step).replace(hour=0, minute=0, fold=0)
    return day, (end.astimezone(UTC) - day.astimezone(UTC)) // step


def hour_ending(end):
    start = shifted(end, -HOUR)
    return start, start.hour + 1


QUARTERS = points(40, 15 * MINUTE)
TIMES = {
    "date and hour from 0": one("Date,Hour,MW", lambda t, v, _: f"{t:%Y-%m-%d},{t.hour},{v}"),
    "hour under an unusual name": one(
        "Giorno;Fascia;Carico", lambda t, v, _: f"{t:%d/%m/%Y};{t.hour};{comma(v)}", points(50)
    ),
    "HHMM without its zeros": one(
        "Date,Time,kW", lambda t, v, _: f"{t:%m/%d/%Y},{t.hour * 100 + t.minute},{v}", QUARTERS
    ),
    "hours saved as decimals": one("Date,Hour,MW", lambda t, v, _: f"{t:%F},{t.hour}.0,{v}"),
    "serial days beside a clock": one("Date,Time,MW", lambda t, v, _: f"{45716 + t.day},{t:%R},{v}"),
    "HHMM": one("DATE,HHMM,kW", lambda t, v, _: f"{t:%Y%m%d},{t:%H%M},{v}"),
    "HHMMSS": one("Date,Time,kW", lambda t, v, _: f"{t:%Y%m%d},{t:%H%M%S},{v}", QUARTERS),
    "year, day of year and HHMM": one("Year,DOY,Time,Rn", lambda t, v, _: f"{t.year},{t:%j},{t.hour * 100},{v}"),
    "parts in another order": one(
        "Tag;Monat;Jahr;Stunde;Wert", lambda t, v, _: f"{t.day};{t.month};{t.year};{t.hour};{v}"
    ),
    "parts as a buoy names them": one("#YY,MM,DD,hh,mm,WSPD", lambda t, v, _: f"{t:%Y,%m,%d,%H,%M},{v}", QUARTERS),
    "parts with no header": one("", lambda t, v, _: f"{t.year},{t.month},{t.day},{t.hour},{v}"),
    "parts with hours to 24": one(
        "year,month,day,hour,load",
        lambda t, v, _: "{0.year},{0.month},{0.day},{1},{2}".format(*hour_ending(t), v),
        points(48, start=MARCH + HOUR),
    ),
    "date, hour and minute": one(
        "Date,Hour,Minute,kW", lambda t, v, _: f"{t:%d.%m.%Y},{t.hour},{t.minute},{v}", QUARTERS
    ),
    "ten digits": one("MESS_DATUM;TT_TU", lambda t, v, _: f"{t:%Y%m%d%H};{v}"),
    "ten digits with a short year": one("stamp,kW", lambda t, v, _: f"{t:%y%m%d%H%M},{v}", QUARTERS),
    "ten digits, day first": one("time,kW", lambda t, v, _: f"{t:%d%m%Y%H},{v}"),
    "twelve digits": one("TIMESTAMP_START,TA", lambda t, v, _: f"{t:%Y%m%d%H%M},{v}"),
    "seconds since 1970": one("when,kW", lambda t, v, _: f"{t.timestamp():.0f},{v}"),
    "seconds since 1970 beside a day's parts": one(
        "timestamp,year,month,day,kW",
        lambda t, v, _: f"{t.timestamp():.0f},{t:%Y,%m,%d},{v}",
        options=("--set", "tags=kW"),
    ),
    "digits around a colon": one("time,G", lambda t, v, _: f"{t:%Y%m%d:%H%M},{v}"),
    "a date and an hour in one cell": one("time,G", lambda t, v, _: f"{t:%d/%m/%Y %H},{v}"),
    "dotted clock beside the date": one("Aika;Teho", lambda t, v, _: f"{t:%d.%m.%Y %H.%M.%S};{comma(v)}"),
    "dotted clock that could be a date": one(
        "Date;Time;CO",
        lambda t, v, _: f"{t:%d/%m/%Y;%H.%M.%S};{comma(v)}",
        points(11, MINUTE, MARCH + 10 * HOUR + MINUTE),
    ),
    "dotted clock with no seconds": one("Date;Time;CO", lambda t, v, _: f"{t:%d/%m/%Y;%H.%M};{comma(v)}", QUARTERS),
    "French clock": one("Date;Heure;Conso", lambda t, v, _: f"{t:%d/%m/%Y;%Hh%M};{v}"),
    "interval whose ends are all offsets": one(
        "Time,Load", lambda t, v, _: f"{t:%Y-%m-%d %H:%M}-{t + HOUR:%H:%M},{v}", points(9), BERLIN
    ),
    "interval with seconds": one("Time,Load", lambda t, v, _: f"{t:%Y-%m-%dT%H:%M:%S}-{t + HOUR:%H:%M:%S},{v}"),
    "interval as ISO 8601 has it": one(
        "Period,Load", lambda t, v, _: f"{t:%Y-%m-%dT%H:%MZ}/{t + HOUR:%Y-%m-%dT%H:%MZ},{v}"
    ),
    "interval with words": one("Zeitraum;Last", lambda t, v, _: f"{t:%d.%m.%Y %H:%M} bis {t + HOUR:%H:%M};{v}"),
    "interval beside the date": one("Date,Interval,kWh", lambda t, v, _: f"{t:%d/%m/%Y,%H:%M} - {t + HOUR:%H:%M},{v}"),
    "interval of hours beside the date": one("Date,Hours,kWh", lambda t, v, _: f"{t:%d-%m-%Y,%H} - {t + HOUR:%H},{v}"),
    "interval of hours in the date's cell": one("Time,kWh", lambda t, v, _: f"{t:%F %H}-{t + HOUR:%H},{v}"),
    "interval with no colons": one("Date,Time,kWh", lambda t, v, _: f"{t:%F,%H%M}-{t + HOUR:%H%M},{v}"),
    "quarters of an hour ending": one(
        "Date,Hour,Interval,kWh",
        lambda t, v, _: f"{t - MINUTE:%F},{(t - MINUTE).hour + 1},{(t - MINUTE).minute // 15 + 1},{v}",
        points(100, 15 * MINUTE, MARCH + 15 * MINUTE),
    ),
    "a German clock": one("Datum;Uhrzeit;Wert", lambda t, v, _: f"{t:%d.%m.%Y;%R} Uhr;{v}"),
    "a zone as Windows names it": one(
        "Time zone,(UTC+01:00) Amsterdam\nTime,Load",
        lambda t, v, _: f"{t:%F %T},{v}",
        days_from(BERLIN, 2025, 7, 1),
        BERLIN,
    ),
    "a column of zones": one("Time,Time Zone,Load", lambda t, v, _: f"{t + HOUR:%F %T},CET,{v}"),
    "a zone in the title": one(
        "Time zone: UTC\nTime,Load", lambda t, v, _: f"{t:%F %T},{v}", options=("--timezone", "Asia/Tokyo")
    ),
    "interval in autumn": one(
        "MTU (CET/CEST),Load",
        lambda t, v, _: f"{t:%d/%m/%Y %H:%M:%S} - {shifted(t, HOUR):%d/%m/%Y %H:%M:%S},{v}",
        days_from(BERLIN, 2025, 10, 25),
        BERLIN,
    ),
    "interval in two cells": one(
        "Datum von;Datum bis;Last [MW]", lambda t, v, _: f"{t:%d.%m.%Y %H:%M};{t + HOUR:%d.%m.%Y %H:%M};{v}"
    ),
    "interval in two cells, end first": one("Until,Since,kWh", lambda t, v, _: f"{t + HOUR:%F %R},{t:%F %R},{v}"),
    "interval in two clocks": one("Day,From,To,kWh", lambda t, v, _: f"{t:%F,%R},{t + HOUR:%R},{v}"),
    "interval in four cells": one(
        "Start Date,Start Time,End Date,End Time,kWh", lambda t, v, _: f"{t:%F,%R},{t + HOUR:%F,%R},{v}"
    ),
    "an offset with no seconds": one(
        "time,Load", lambda t, v, _: f"{t.isoformat(timespec='minutes')},{v}", zone=CHICAGO
    ),
    "heading in UTC": one("timestamp_utc,Load", lambda t, v, _: f"{t:%F %T},{v}", options=("--timezone", "Asia/Tokyo")),
    "UTC under the heading": one(
        "Time,Load\nUTC,kW", lambda t, v, _: f"{t:%F %T},{v}", options=("--timezone", "Asia/Tokyo")
    ),
    "heading with an offset": one('"Date Time, GMT-05:00",Temp', lambda t, v, _: f"{t - 5 * HOUR:%F %T},{v}"),
    "heading with a short name": one("Time (CET),Load", lambda t, v, _: f"{t + HOUR:%F %T},{v}"),
    "heading with a region": one("Time [Asia/Tokyo],Load", lambda t, v, _: f"{t + 9 * HOUR:%F %T},{v}"),
    "a local and a UTC column": one(
        "datetime_beginning_utc,datetime_beginning_ept,mw", lambda t, v, _: f"{t:%F %T},{t - 4 * HOUR:%F %T},{v}"
    ),
    "closing midnight in two columns": one(
        "Date,Time,kWh", lambda t, v, _: f"{t - MINUTE:%d/%m/%Y},{t:%H:%M},{v}", days_from(UTC, 2025, 3, 17)
    ),
    "closing midnight of a single day": one(
        "time,kWh", lambda t, v, _: f"{t - MINUTE:%F} {t:%R},{v}", days_from(UTC, 2025, 3, 17, days=1)
    ),
    "closing midnight, newest first": one(
        "time,kWh", lambda t, v, _: f"{t - MINUTE:%F} {t:%R},{v}", days_from(UTC, 2025, 3, 17)[::-1]
    ),
    "closing midnight as hour 0": one(
        "Date,Hour,kWh", lambda t, v, _: f"{t - MINUTE:%F},{t.hour},{v}", days_from(UTC, 2025, 3, 17)
    ),
    "closing 2400": one(
        "Date,Time,kWh", lambda t, v, _: f"{t - MINUTE:%F},{t.hour * 100 or 2400},{v}", days_from(UTC, 2025, 3, 17)
    ),
}
for season, (day, british_day) in {
    "spring": ((2025, 3, 8), (2025, 3, 29)),
    "autumn": ((2025, 11, 1), (2025, 10, 25)),
}.items():
    hours, half_hours = days_from(CHICAGO, *day), days_from(LONDON, *british_day, step=30 * MINUTE)
    TIMES |= {
        f"hour ending as a clock in {season}": one(
            "Day,Hour Ending,Load", lambda t, v, _: "{:%F},{:02}:00,{}".format(*hour_ending(t), v), hours, CHICAGO
        ),
        f"hour ending in one cell in {season}": one(
            "Hour Ending,Load", lambda t, v, _: "{:%F} {:02}:00,{}".format(*hour_ending(t), v), hours, CHICAGO
        ),
        f"hour ending as a number in {season}": one(
            "Date,HE,Load", lambda t, v, _: "{:%F},{},{}".format(*hour_ending(t), v), hours, CHICAGO
        ),
        f"hour ending with an X in {season}": one(
            "Date,Hr_End,Load",
            lambda t, v, _: "{0:%F},{1:02}{3},{2}".format(*hour_ending(t), v, "X" * hour_ending(t)[0].fold),
            hours,
            CHICAGO,
        ),
        f"hour ending by the wall clock in {season}": one(
            "Interval End,Load", lambda t, v, _: f"{t:%F %R},{v}", hours, CHICAGO
        ),
        f"counted hours in {season}": one(
            "Fecha;Hora;Demanda", lambda t, v, _: "{:%F};{};{}".format(*period(t, HOUR), v), hours, CHICAGO
        ),
        f"settlement periods in {season}": one(
            "SETTLEMENT_DATE,SETTLEMENT_PERIOD,ND",
            lambda t, v, _: "{:%d-%b-%Y},{},{}".format(*period(t, 30 * MINUTE), v),
            half_hours,
            LONDON,
        ),
    }


def days(headings, ends=False, before="", after=""):
    step = timedelta(1) / len(headings)
    readings = points(3 * len(headings), step, MARCH + ends * step)
    rows = [readings[start : start + len(headings)] for start in range(0, len(readings), len(headings))]
    lines = [
        f"{before and '77,'}{row[0][0]:%d/%m/%Y},{','.join(str(v) for _, v in row)}{after and ',9'}" for row in rows
    ]
    return Export("\n".join([f"{before}Date,{','.join(headings)}{after}", *lines]), {0: readings})


FAST, SLOW = points(12, MINUTE, level=80), points(5, 10 * MINUTE, MARCH + MINUTE / 3, level=10)
TWO_TAGS = {(None, "TI101"): FAST, (None, "FI200"): SLOW}
SIDE_BY_SIDE = {(None, "TI101"): FAST, (None, "FI200"): [(time, wave(n, 10)) for n, (time, _) in enumerate(FAST)]}


def pairs(header, between=",", spelt="%d-%b-%y %H:%M:%S"):
    cells = [[f"{time:{spelt}},{value}" for time, value in own] for own in (FAST, SLOW)]
    empty = "," * (1 + spelt.count(","))
    return Export("\n".join([header, *(a + between + b for a, b in zip(cells[0], cells[1] + [empty] * 7))]), TWO_TAGS)


def wide(header, line, series=SIDE_BY_SIDE):
    rows = zip(*SIDE_BY_SIDE.values())
    return Export(
        "\n".join(filter(None, [header, *(line(t, a, b, n) for n, ((t, a), (_, b)) in enumerate(rows))])), series
    )


def plain(t, a, b, n):
    return f"{t:%F %T},{a},{b}"


def without(series, *rows):
    return {name: [point for n, point in enumerate(own) if n not in rows] for name, own in series.items()}


UNNAMED = dict(enumerate(SIDE_BY_SIDE.values()))
LAYOUTS = {
    "days of clock times": days([f"{n // 4:02}:{n % 4 * 15:02}" for n in range(96)], after=",Total"),
    "days that end at 24:00": days([f"{n}:00" for n in range(1, 25)], ends=True, before="Meter,"),
    "days that end at 00:00": days([f"{n // 2 % 24:02}:{n % 2 * 30:02}" for n in range(1, 49)], ends=True),
    "days from right to left": Export(
        "Date,18:00,12:00,06:00,00:00\n2025-03-17," + ",".join(str(v) for _, v in points(4, 6 * HOUR)[::-1]),
        {0: points(4, 6 * HOUR)},
    ),
    "days of intervals": days([f"{n:02}:00-{n + 1:02}:00" for n in range(24)]),
    "days of numbered hours": days([f"H{n}" for n in range(1, 25)], ends=True),
    "days of bare numbers": days([str(n) for n in range(1, 49)], ends=True, before="MPAN,"),
    "days of worded hours": days([f"{(n - 1) % 12 + 1} {'AP'[n // 12]}M" for n in range(24)]),
    "days with a unit in each heading": days([f"kWh {n:02}:00" for n in range(24)]),
    "days of spans of hours": days([f"{n}-{n + 1}" for n in range(24)]),
    "days with no header": (numbered := days(["x"] * 48, ends=True))._replace(text=numbered.text.partition("\n")[2]),
    "pairs with a gap between": pairs("Time,TI101,,Time,FI200", ",,"),
    "pairs named over their times": pairs("TI101,,FI200,"),
    "pairs with unnamed times": pairs(",TI101,,FI200"),
    "pairs under their tags": pairs("TI101,,FI200,\nTimestamp,Value,Timestamp,Value"),
    "pairs with dates and clocks": pairs("Date,Time,TI101,Date,Time,FI200", spelt="%d.%m.%Y,%H:%M:%S"),
    "pairs as WinCC exports a trend": pairs("TI101 Time,TI101 ValueY,FI200 Time,FI200 ValueY")._replace(
        series={0: FAST, 1: SLOW}
    ),
    "no header": wide("", plain, UNNAMED),
    "no header, and a date beside its clock": wide(
        "", lambda t, a, b, n: f"{t:%d.%m.%Y;%T};{comma(a)};{comma(b)}", UNNAMED
    ),
    "a meter with no header under a title": one("# Meter 7", lambda t, v, _: f"{t:%F %T},{v}"),
    "no header under a title": wide("Logger 7", plain, UNNAMED),
    "a repeated name": wide("time,Temp,Temp", plain, UNNAMED),
    "groups above repeated names": wide(
        ",P1,P2\ntime,Amps,Amps", plain, dict(zip([(None, "P1 Amps"), (None, "P2 Amps")], UNNAMED.values()))
    ),
    "quantities under merged names": wide(
        "time,P1,,P2,\n,Amps,Flow,Amps,Flow",
        lambda t, a, b, n: f"{t:%F %T},{a},{b},{a},{b}",
        dict(zip([(None, name) for name in ("P1 Amps", "P1 Flow", "P2 Amps", "P2 Flow")], [*UNNAMED.values()] * 2)),
    ),
    "wider details above": wide(
        "Site,From date,To date,Kind,Step\nNorth,17/03/2025,18/03/2025,raw,60\nMoment,TI101,FI200", plain
    ),
    "wider details above, padded": wide(
        "Date,Site,Kind,Step,Owner\n17/03/2025,North,raw,60,us\nMoment,TI101,FI200,,", lambda *row: plain(*row) + ",,"
    ),
    "details as wide as the table": wide("Site,Kind,Step\nNorth,raw,60\nMoment,TI101,FI200", plain),
    "a logger's four heading rows": wide(
        "TOA5,Mast,CR1000,4711,Std.32,CPU:a.cr1,9,Min\nTIMESTAMP,TI101,FI200\nTS,degC,l/s\n,Avg,Smp", plain
    ),
}


def long(header, line, series=TWO_TAGS, by_time=True, after=""):
    rows = [(time, name, value) for name, own in series.items() for time, value in own]
    rows = sorted(rows, key=lambda row: row[0]) if by_time else rows
    return Export("\n".join([header, *(line(time, *name, value) for time, name, value in rows)]) + after, series)


def fleet(names, apart=7):
    return {
        (name, "amps"): points(20, HOUR, MARCH + n * apart * MINUTE / 60, 40 + 9 * n) for n, name in enumerate(names)
    }


HOSTS = {
    (host, tag): points(8, MINUTE, level=level + n)
    for n, host in enumerate("AB")
    for tag, level in (("temp", 80), ("flow", 9))
}
ROLES = {
    "Home Assistant in time order": long(
        "entity_id,state,last_changed", lambda t, _, tag, v: f"{tag},{v},{t:%FT%T.000Z}"
    ),
    "names that say nothing": long("c1,c2,c3", lambda t, _, tag, v: f"{tag},{t:%F %T},{v}", by_time=False),
    "WinCC": long(
        '"VarName";"TimeString";"VarValue";"Validity";"Time_ms"',
        lambda t, _, tag, v: f'"{tag}";"{t:%d.%m.%Y %T}";{comma(v)};1;{comma(t.timestamp() / 0.0864 + 25569e6)}',
        after='\n"TI101";"17.03.2025 01:00:00";0;0;45733041666,6667'
        '\n"$RT_OFF$";"17.03.2025 01:01:00";0;2;45733042361,1111',
    ),
    "InfluxDB": long(
        "#group,false,false,true,true,false,false,true,true,true\n#datatype,string,long,dateTime:RFC3339,dateTime:RFC3339,"
        "dateTime:RFC3339,double,string,string,string\n#default,_result,,,,,,,,\n"
        ",result,table,_start,_stop,_time,_value,_field,_measurement,host",
        lambda t, host, tag, v: (
            f",,{list(HOSTS).index((host, tag))},2025-03-01T00:00:00Z,2025-04-01T00:00:00Z,"
            f"{t:%FT%TZ},{v},{tag},plc,{host}"
        ),
        HOSTS,
        by_time=False,
    ),
    "numbered tags": long(
        "Timestamp,ValueID,RealValue,Quality", lambda t, _, tag, v: f"{t:%F %T},{tag[2:]},{v},128", SIDE_BY_SIDE
    )._replace(series=UNNAMED),
    "a description beside each tag": long(
        "When,Item,Meaning,PV,Low", lambda t, _, tag, v: f"{t:%F %T},{tag},about {tag},{v},{tag[2]}"
    ),
    "machines under an unusual name": long(
        "time,kiln,amps", lambda t, name, _, v: f"{t:%F %T},{name},{v}", fleet("ABC")
    ),
    "machines one after another": long(
        "time,kiln,amps", lambda t, name, _, v: f"{t:%F %T},{name},{v}", fleet("ABC"), False
    ),
    "machines evenly apart": long("time,press,amps", lambda t, name, _, v: f"{t:%F %T},{name},{v}", fleet("AB", 1800)),
    "numbered machines": long("time,machine,amps", lambda t, name, _, v: f"{t:%F %T},{name},{v}", fleet("123")),
    "numbered machines on one clock": long(
        "time,nr,amps", lambda t, name, _, v: f"{t:%F %T},{name},{v}", fleet("123", 0)
    ),
    "machines' intervals that end a second early": long(
        "Start,End,kiln,amps",
        lambda t, name, _, v: f"{t:%F %T},{t + HOUR - MINUTE / 60:%F %T},{name},{v}",
        fleet("AB", 0),
    ),
    "hours run are no time of day": Export(
        "Date,Machine,Hours\n" + "".join(f"2025-03-1{day},{name},{day + 8}\n" for day in range(4) for name in "AB"),
        {(name, "Hours"): [(MARCH + (day - 7) * 24 * HOUR, day + 8) for day in range(4)] for name in "AB"},
    ),
    "a grade is no machine": wide("time,TI101,FI200,grade", lambda t, a, b, n: f"{t:%F %T},{a},{b},{'ABA'[n // 4]}"),
    "a rota is no machine": wide("time,TI101,FI200,crew", lambda t, a, b, n: f"{t:%F %T},{a},{b},{'XYZ'[n % 3]}"),
}

GAPPED = without(SIDE_BY_SIDE, 3, 4)
TI101 = {(None, "TI101"): GAPPED[None, "TI101"]}


def marked(header, good, bad, series=TI101):
    """TI101 alone, whose fourth and fifth lines are not measurements."""
    return wide(header, lambda t, a, b, n: f"{t:%F %T}," + (bad[n - 3] if n in (3, 4) else good).format(a, b), series)


REMARKS = {
    "status letters": marked("Time,Tag,Value,Sts", "TI101,{},", ["TI101,0,U", "TI101,0,E"]),
    "G for good": marked("Time,Tag,Value,Status", "TI101,{},G", ["TI101,0,B", "TI101,7,S"]),
    "numbers of no standard": marked("Time,Tag,Value,Quality", "TI101,{},1", ["TI101,0,0", "TI101,0,3"]),
    "a flag beside a meter": marked("Time,TI101,Flag", "{},", ["0,M", "0,X"]),
    "a status after each tag": marked("Time,TI101,Sts_00,FI200,Sts_01", "{},,{},", ["0,U,0,U", "0,E,0,E"], GAPPED),
    "a status of one name after each tag": marked(
        "Time,TI101,Status,FI200,Status", "{},OK,{},OK", ["0,Bad,0,Bad"] * 2, GAPPED
    ),
    "a code after each tag": marked("Time,TI101,Q_TI101,FI200,Q_FI200", "{},0,{},0", ["0,9,0,9", "1,1,1,1"], GAPPED),
    "a mark under any name": marked("Time,Tag,Value,Code", "TI101,{},", ["TI101,0,E"] * 2),
    "true for good": marked("Time,Tag,Value,IsGood", "TI101,{},True", ["TI101,5,False"] * 2),
    "true for bad": marked("Time,Tag,Value,Questionable", "TI101,{},False", ["TI101,5,True"] * 2),
    "OPC codes with no header": marked("", "TI101,{},192", ["TI101,5,0", "TI101,5,24"], {0: TI101[None, "TI101"]}),
    "an estimate marked in its cell": marked("Time,Test,Result,Unit", "TI101,{} J,ppm", ["TI101,ND,ppm"] * 2),
    "a unit after each result": wide(
        "Time,TI101,Unit,FI200,Unit",
        lambda t, a, b, n: f"{t:%F %T}," + (f"{a},mg/L" if n != 4 else f"{a * 1000},ug/L") + f",{b},ppm",
    ),
    "a lab's flags": marked("Sampled,Analyte,Result,Flag", "TI101,{},J", ["TI101,0.05,U", "TI101,9,R"]),
    "a lab's words": marked("Sampled,Analyte,Result,Remark", "TI101,{},", ["TI101,0.05,ND", "TI101,9,Rejected"]),
    "detected or not": marked("Sampled,Analyte,Result,Detect_Flag", "TI101,{},Y", ["TI101,0.05,N"] * 2),
    "a bound's sign before one result": marked("Sampled,Op,TI101", ",{}", ["<,0.05", ">,99"]),
    "a bound's sign before each result": marked("Sampled,,TI101,,FI200", ",{},,{}", ["<,0.05,<,1", ">,99,<,1"], GAPPED),
    "a qualifier after each result": marked("Sampled,TI101,Q,FI200,Q", "{},,{},J", ["0.05,U,1,U", "9,R,1,U"], GAPPED),
    "a minus in its own column": one(
        "Time,Dir,kW",
        lambda t, v, _: f"{t:%F %T},{'-' if v < 0 else '+'},{abs(v)}",
        [(t, v * (-1) ** n) for n, (t, v) in enumerate(points())],
    ),
    "a sign column": one(
        "Time,Tag,Sign,Value",
        lambda t, v, _: f"{t:%F %T},a,{'-' * (v < 0)},{abs(v)}",
        [(t, v * (-1) ** n) for n, (t, v) in enumerate(points())],
    ),
    "the odd unit first": one(
        "Sampled,Test,Result,UoM", lambda t, v, n: f"{t:%F %T},S," + (f"{v},mg/l" if n else f"{v * 1000},µg/L")
    ),
    "an element is no unit": one("Sampled,Test,Result,Units", lambda t, v, _: f"{t:%F %T},Potassium (K),{v},mg/L"),
    "a test that is named like a unit": one("Sampled,Test,Result,Units", lambda t, v, _: f"{t:%F %T},pH,{v},SU"),
    "per cent among ppm": one(
        "Sampled,Test,Result,In", lambda t, v, n: f"{t:%F %T},S," + (f"{v},ppm" if n % 5 else f"{v / 1e4},%")
    ),
    "units with a decimal comma": one(
        "Zeit;Leistung", lambda t, v, n: f"{t:%F %T};" + (f"{comma(v)} kW" if n % 4 else f"{comma(v / 1000)} MW")
    ),
    "a unit in the heading and another in a cell": one(
        "Time,P [kW]", lambda t, v, n: f"{t:%F %T}," + (f"{v}" if n % 4 else f"{v / 1000}MW")
    ),
    "a unit that is not known": one("Time,Haze", lambda t, v, _: f"{t:%F %T},{v} EBC"),
    "per cent": one("Time,Level", lambda t, v, _: f"{t:%F %T},{v}%"),
    "dollars": one("Time,Cost", lambda t, v, _: f'{t:%F %T},"${v:,.2f}"', points(level=4000)),
    "euros": one("Zeit;Kosten", lambda t, v, _: f"{t:%F %T};{comma(v)}\xa0€"),
    **{
        f"the sentinel {code}": marked("Time,TI101", "{}", [code, code])
        for code in ("-9999", "-999.0", "-999.25", "-99.9", "9999", "999.9", "-32768", "65535")
    },
    "-200 in every tag": marked("Time,TI101,FI200", "{},{}", ["-200,-200"] * 2, GAPPED),
    "-200 in one tag": one(
        "Time,Net", lambda t, v, _: f"{t:%F %T},{v}", [(t, -200 if n == 5 else v) for n, (t, v) in enumerate(points())]
    ),
    "a net load that passes -999": one(
        "Time,Net", lambda t, v, _: f"{t:%F %T},{v}", [(t, -990 - 3 * n) for n, (t, _) in enumerate(points())]
    ),
    "a counter that passes 9999": one(
        "Time,Count", lambda t, v, _: f"{t:%F %T},{v}", [(t, 9990 + 3 * n) for n, (t, _) in enumerate(points())]
    ),
}
EXPORTS = TIMES | LAYOUTS | ROLES | REMARKS
