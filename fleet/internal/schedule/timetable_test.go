package schedule

import (
	"strings"
	"testing"
	"time"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func instant(text string) time.Time { return must(time.Parse("2006-01-02 15:04 -0700", text)).UTC() }

func TestNextTimes(t *testing.T) {
	const york = "America/New_York"
	for name, c := range map[string]struct{ line, zone, after, want string }{
		"weekdays":   {" 0  9 * * MON-fri\r\n", "Asia/Kathmandu", "2026-12-25 09:00 +0545", "12-28 09:00 +0545, 12-29 09:00 +0545"},
		"a leap day": {"0 0 29 2 *", "UTC", "2026-01-01 00:00 +0000", "02-29 00:00 +0000"},

		"a skipped time comes at the change": {"30 2 * * *", york, "2027-03-13 03:00 -0500", "03-14 03:00 -0400, 03-15 02:30 -0400"},
		"several skipped times are one":      {"0,30 2,3 * * *", york, "2027-03-14 00:00 -0500", "03-14 03:00 -0400, 03-14 03:30 -0400, 03-15 02:00 -0400"},
		"a repeated time comes once":         {"30 1 * * *", york, "2027-11-07 00:00 -0400", "11-07 01:30 -0400, 11-08 01:30 -0500"},
		"also from inside the repeat":        {"30 1 * * *", york, "2027-11-07 01:10 -0500", "11-08 01:30 -0500"},
		"east of Greenwich, in spring":       {"30 2 * * *", "Europe/Berlin", "2027-03-28 00:00 +0100", "03-28 03:00 +0200, 03-29 02:30 +0200"},
		"east of Greenwich, in autumn":       {"30 2 * * *", "Europe/Berlin", "2027-10-31 00:00 +0200", "10-31 02:30 +0200, 11-01 02:30 +0100"},
		"hourly in spring":                   {"30 * * * *", york, "2027-03-14 01:00 -0500", "03-14 01:30 -0500, 03-14 03:30 -0400"},
		"hourly in autumn":                   {"30 * * * *", york, "2027-11-07 01:00 -0400", "11-07 01:30 -0400, 11-07 01:30 -0500, 11-07 02:30 -0500"},
		"hourly on one day":                  {"0 * * * mon", york, "2027-11-01 23:00 -0400", "11-08 00:00 -0500"},
		"a skipped midnight":                 {"@daily", "America/Sao_Paulo", "2017-10-14 12:00 -0300", "10-15 01:00 -0200, 10-16 00:00 -0200"},
		"a change of half an hour":           {"15 2 * * *", "Australia/Lord_Howe", "2027-10-03 00:00 +1030", "10-03 02:30 +1100, 10-04 02:15 +1100"},
		"a skipped day":                      {"0 12 * * *", "Pacific/Apia", "2011-12-29 12:00 -1000", "12-31 00:00 +1400, 12-31 12:00 +1400"},
	} {
		table := Timetable{must(ParseLine(c.line)), must(ParseZone(c.zone))}
		at := instant(c.after)
		for want := range strings.SplitSeq(c.want, ", ") {
			at = table.Next(at)
			if got := at.In(table.Zone).Format("01-02 15:04 -0700"); got != want {
				t.Errorf("%s: got %s, want %s", name, got, want)
			}
		}
	}
}

func TestWrongLinesAndZonesAreRefused(t *testing.T) {
	for _, line := range []string{"", "* * * *", "0 * * * * *", "60 * * * *", "0 0 30 2 *", ", * * * *", "0 0 * , *", "@every 1s", "@reboot", "TZ=UTC", "CRON_TZ=UTC 0 0 * * *"} {
		if _, err := ParseLine(line); err == nil {
			t.Errorf("the line %q was taken", line)
		}
	}
	for _, zone := range []string{"", "Local", "Europe", "Mars/Olympus", "+02:00"} {
		if _, err := ParseZone(zone); err == nil {
			t.Errorf("the zone %q was taken", zone)
		}
	}
}

func TestAWeekMayEndOnSunday(t *testing.T) {
	for days, same := range map[string]string{"7": "0", "1,7": "0,1", "5-7": "0,5,6", "Sat-Sun": "0,6", "sun-sun": "0"} {
		got, err := ParseLine("7 7 * 7 " + days)
		if want, _ := ParseLine("7 7 * 7 " + same); err != nil || *got.spec != *want.spec {
			t.Errorf("%s is not %s (%v)", days, same, err)
		}
	}
}
