"""The headers that spanwatch knows, in English and Chinese.

Names are written as `units.compact` leaves them. Each key lists its names in tiers: where a file
has two columns for one key, the earlier tier wins. A name that ends in `!` counts only with a unit.
"""

# ruff: noqa: SIM905

MEASURED = {
    "thickness": (
        "等值覆冰厚度 等效覆冰厚度 标准冰厚 等值冰厚 equalicethickness equivalenticethickness "
        "equivicethickness equivalentthickness",
        "thickness icethickness icingthickness radialicethickness radialthickness radialice "
        "icethick 覆冰厚度 冰厚 厚度",
        "ice icing icedepth iceaccretion snowdepth 覆冰",
    ),
    "tension": (
        "综合悬挂载荷 综合悬挂荷载 悬挂载荷 suspensionload",
        "tension linetension conductortension insulatortension 拉力 张力 拉力值 导线拉力",
        "load! loadcell weight! force! 载荷 荷载",
    ),
    "swing": ("swing swingangle windageyawangle windageangle yawangle 风偏角 绝缘子串风偏角",),
    "tilt": ("tilt tiltangle deflectionangle 偏斜角 倾斜角 绝缘子串偏斜角 绝缘子串倾斜角",),
    "current": (
        "current linecurrent conductorcurrent loadcurrent phasecurrent amps amperes amperage "
        "电流 导线电流 线路电流 负荷电流",
        "load! lineload! i!",
    ),
    "conductor_temp": (
        "conductortemp conductortemperature condtemp linetemp linetemperature wiretemp "
        "wiretemperature tempconductor temperatureconductor tconductor tcond "
        "conductorsurfacetemperature 导线温度 线温 导体温度",
    ),
    "air_temp": (
        "airtemp airtemperature airt ambienttemp ambienttemperature ambient! ambtemp tempair "
        "temperatureair tempambient temperatureambient tair tamb t2m drybulb drybulbtemperature "
        "outdoortemp outdoortemperature outsidetemp outsidetemperature 气温 环境温度 空气温度",
        "temp temperature 温度",
    ),
    "humidity": (
        "relativehumidity relhumidity relhum rh humidityrelative 相对湿度",
        "humidity hum airhumidity ambienthumidity 湿度 环境湿度 空气湿度",
    ),
    "wind_speed": ("windspeed windspd wspd ws windvelocity 风速", "wind! spd speed!"),
    "wind_direction": ("winddirection winddir wdir wd 风向 风向角", "wind! dir direction!"),
    "irradiance": (
        "ghi globalhorizontal globalhorizontalirradiance globalradiation globalirradiance 总辐射",
        "irradiance solarirradiance solarradiation solarrad shortwaveradiation slrw slr! solar! "
        "radiation! 太阳辐射 辐照度 日照强度 光辐射强度",
    ),
    "precipitation": (
        "rainintensity rainrate rainfallrate rainfallintensity precipitationrate preciprate "
        "precipitationintensity precipintensity 降水强度 雨强",
        "precipitation precip prcp precipitationamount 降水量 降水",
        "rain! rainfall 雨量 降雨量",
    ),
    "pressure": (
        "airpressure barometricpressure atmosphericpressure stationpressure surfacepressure "
        "barometer baro bp p2m 气压 大气压 大气压力",
        "pressure press pres",
    ),
}

# Names that may as well mean the conductor's temperature.
BARE_TEMPERATURE_TIER = 1

LABELS = {
    "terminal": (
        "terminal terminalid terminalno terminalnumber terminalcode 终端编号 终端编码 终端号 "
        "终端id 终端",
        "deviceid device deviceno devicecode 设备id 设备编号 设备编码 装置编号 装置id",
        "terminalname devicename 终端名称 设备名称",
        "station stationid site siteid 站点编号 站号",
        "stationname sitename observationstation 站点 站名 站点名称",
    ),
    "phase": ("phase phasename 相别 相位",),
    "tag": ("tag tagname pitag tagid point pointname 测点 测点名称 位号", "parameter variable"),
    "value": ("value tagvalue reading 值 数值 测量值",),
    "unit": ("unit units uom engunits engineeringunits 单位",),
    "quality": ("quality dataquality 质量", "status"),
}

TIMES = {
    "stamp": (
        "采集时间 监测时间 采样时间 观测时间 数据时间 测量时间 validtime measurementtime "
        "sampletime acquisitiontime collectiontime observationtime readingtime",
        "time timestamp datetime dateandtime timeofday ts tmstamp epoch unixtime 时间 时刻 "
        "日期时间 时间戳 date 日期",
        "forecasttime 记录时间 预报时间",
    ),
    "issued": (
        "issued issuedtime issuedat issuetime runtime inittime referencetime "
        "forecastreferencetime 发布时间 起报时间",
    ),
    "year": ("year yr yyyy 年",),
    "month": ("month mo mon 月",),
    "day": ("day dy dd 日",),
    "day_of_year": ("doy dayofyear julianday",),
    "hour": ("hour hr hh hhmm hourminute 时 小时",),
    "minute": ("minute min 分 分钟",),
    "second": ("second sec 秒",),
    "half_day": ("ampm",),
    "zone": ("timezone tz utcoffset 时区",),
}

TYPICAL = "avg average mean smp sample inst value tot total wvc swvt d1wvt wvt 平均 值".split()
EXTREME = (
    "max maximum min minimum std stdev stddev sd gust peak 最大 最小 最高 最低 极大 标准差".split()
)

COMPASS = {
    point: 22.5 * index
    for index, point in enumerate("n nne ne ene e ese se sse s ssw sw wsw w wnw nw nnw".split())
}

# What loggers and historians write where there is no reading, as `units.compact` leaves it.
MISSING_MARKS = frozenset(
    "nan na null none nil missing nodata inf infinity m x bad badinput commfail iotimeout "
    "calcfailed shutdown scanoff intfshut ptcreated 缺测 缺失 无".split()
) | {""}
MISSING_CODES = (-9999, -9999.9, -9999.99, -99999, -7999, -6999, -999, -999.9, 999998, 999999)
