package format

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/bits"
	"strconv"
)

// exactPowers are the powers of ten that a float64 holds exactly.
var exactPowers = [...]float64{
	1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11,
	1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22,
}

var wordPowers = [...]uint64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8}

// ParseFloat returns the float64 nearest to a finite decimal number. Fortran's
// exponent letter D counts as E.
func ParseFloat(text []byte) (value float64, ok bool) {
	if value, used := parseShort(text); used > 0 && used == len(text) {
		return value, true
	}
	value, err := strconv.ParseFloat(string(text), 64)
	if err != nil {
		if at := bytes.IndexAny(text, "dD"); at >= 0 {
			value, err = strconv.ParseFloat(string(text[:at])+"e"+string(text[at+1:]), 64)
		}
	}
	if err != nil || math.IsNaN(value) || math.IsInf(value, 0) {
		return 0, false
	}
	return value, true
}

// parseShort reads the number at the start of text if both its digits and its
// power of ten are exact as float64, so that one operation rounds it correctly.
// It uses no bytes of any other.
func parseShort(text []byte) (value float64, used int) {
	negative := len(text) > 0 && text[0] == '-'
	if negative {
		used = 1
	}
	// Most numbers have one digit before their point, or no other.
	var mantissa uint64
	end := used + 1
	if end < len(text) && text[used]-'0' <= 9 && text[end]-'0' > 9 {
		mantissa = uint64(text[used] - '0')
	} else {
		mantissa, end = appendDigits(0, text, used)
	}
	digits, power := end-used, 0
	if used = end; used < len(text) && text[used] == '.' {
		mantissa, end = appendDigits(mantissa, text, used+1)
		power, used = used+1-end, end
		digits -= power
	}
	if used < len(text) && text[used]|0x20 == 'e' {
		exponent, end := parseExponent(text, used+1)
		if end == 0 {
			return 0, 0
		}
		power, used = power+exponent, end
	}
	if digits == 0 || digits > 19 || mantissa > 1<<53 || power <= -len(exactPowers) || power >= len(exactPowers) {
		return 0, 0
	}
	value = float64(int64(mantissa))
	if power < 0 {
		value /= exactPowers[-power]
	} else {
		value *= exactPowers[power]
	}
	if negative {
		value = -value
	}
	return value, used
}

// appendDigits appends the digits from text[at] on to a number, and returns where they end.
// It takes up to eight at a time, in the bytes of one word.
func appendDigits(number uint64, text []byte, at int) (uint64, int) {
	const ones = 0x0101010101010101
	for at+8 <= len(text) {
		word := binary.LittleEndian.Uint64(text[at:]) ^ '0'*ones
		count := bits.TrailingZeros64((word|(word+(0x80-10)*ones))&(0x80*ones)) / 8
		word <<= uint(64 - 8*count)
		word = (word * (10<<8 + 1) >> 8) & 0x00ff00ff00ff00ff
		word = (word * (100<<16 + 1) >> 16) & 0x0000ffff0000ffff
		number, at = number*wordPowers[count]+word*(10000<<32+1)>>32, at+count
		if count < 8 {
			return number, at
		}
	}
	for ; at < len(text) && text[at]-'0' <= 9; at++ {
		number = number*10 + uint64(text[at]-'0')
	}
	return number, at
}

// parseExponent reads a sign and up to three digits, or returns 0 as their end.
func parseExponent(text []byte, at int) (exponent, end int) {
	sign := 1
	if at < len(text) && (text[at] == '-' || text[at] == '+') {
		if text[at] == '-' {
			sign = -1
		}
		at++
	}
	digits, end := appendDigits(0, text, at)
	if end == at || end > at+3 {
		return 0, 0
	}
	return sign * int(digits), end
}

// ParseInt reads a decimal integer.
func ParseInt(text []byte) (value int64, ok bool) {
	if digits, end := appendDigits(0, text, 0); end == len(text) && end > 0 && end < 19 {
		return int64(digits), true
	}
	value, err := strconv.ParseInt(string(text), 10, 64)
	return value, err == nil
}

// AppendFloat adds the shortest text that reads back as x. Zero gets no sign.
func AppendFloat(dst []byte, x float64) []byte {
	if x == 0 || x == 1 {
		return append(dst, '0'+byte(x))
	}
	return strconv.AppendFloat(dst, x, 'g', -1, 64)
}
