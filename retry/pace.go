package retry

import (
	"math"
	"time"
)

const maxPause = time.Hour

var (
	kStart    = 4.0
	kGain     = 4.0
	kRTT      = 0.5
	kCool     = 4.0
	kWarmN    = 60.0
	kWarmT    = 1.5
	kMinHeat  = 1.0 / 256
	kMargin   = 0.97
	kEarn     = 1.0 / 16
	kCredit   = 3.0
	kSample   = 8.0
	kFloorCut = 0.25
)

type refusal struct {
	number int64
	sent   time.Time
	wait   time.Duration
}

type mark struct {
	at       time.Time
	admitted int64
}

type pace struct {
	resume, next time.Time
	wait, delay  time.Duration
	rate, heat   float64
	credit       float64
	sent, lost   int64
	slowed       int64
	from, recent mark
	last         int64
}

func (p *pace) unit() float64 {
	return min(max(p.wait, time.Millisecond), time.Second).Seconds()
}

func (p *pace) linger() time.Duration {
	return 5 * max(time.Duration(p.unit()*1e9), p.delay)
}

func (p *pace) take(now time.Time) bool {
	if now.Before(p.next) {
		return false
	}
	if p.rate > 0 {
		p.next = later(p.next, now.Add(-time.Millisecond)).Add(time.Duration(1e9 / p.rate))
	}
	return true
}

func (p *pace) quicken() {
	dt := 1 / p.rate
	gain := kGain / p.unit()
	if p.delay > 0 {
		gain = min(gain, kRTT/p.delay.Seconds())
	}
	p.rate = min(p.rate*(1+min(1, gain*p.heat*dt)), 1e9)
	warm := max(1/kWarmN, dt/(kWarmT*p.unit()))
	warm = min(warm, dt*gain, 1)
	p.heat = min(1, p.heat*math.Exp2(warm))
}

func (p *pace) send() int64 {
	p.sent++
	p.credit = min(kCredit, p.credit+kEarn)
	return p.sent
}

func (p *pace) stale(number int64) bool { return number <= p.slowed }

func (p *pace) pause(now time.Time) {
	p.resume = later(p.resume, now.Add(p.wait))
	p.next = later(p.next, p.resume)
	p.slowed = p.sent
}

func (p *pace) refused(now time.Time, r refusal) bool {
	r.wait = min(r.wait, maxPause)
	longer := r.wait > 2*p.wait
	p.wait = r.wait
	p.delay = now.Sub(r.sent)
	if p.rate == 0 {
		p.rate, p.heat = kStart/p.unit(), 1
		p.pause(now)
		p.from = mark{at: p.resume}
		p.recent = p.from
		return true
	}
	if r.number == 0 {
		if longer || now.Before(p.resume) {
			p.pause(now)
		}
		return true
	}
	p.lost++
	here := mark{r.sent, r.number - p.lost}
	if float64(here.admitted-p.recent.admitted) >= kSample {
		p.from, p.recent = p.recent, here
	}
	run := r.number == p.last+1
	p.last = r.number
	if longer || now.Before(p.resume) {
		p.pause(now)
		return true
	}
	if p.stale(r.number) {
		return false
	}
	if p.credit >= 1 {
		p.credit--
		return false
	}
	seen := p.rate / 2
	if span := here.at.Sub(p.from.at).Seconds(); span > 0 {
		seen = float64(here.admitted-p.from.admitted) / span
	}
	if run && r.number == p.slowed+1 {
		p.pause(now)
	}
	p.rate = max(min(p.rate, seen)*kMargin, p.rate*kFloorCut, 1/max(p.wait.Seconds(), p.unit()))
	p.heat = max(p.heat/kCool, kMinHeat)
	p.slowed = p.sent
	p.next = later(p.next, now.Add(time.Duration(1e9/p.rate)))
	return true
}
