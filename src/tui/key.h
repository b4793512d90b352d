/* What the user did, in terms that need no terminal. */
#pragma once

#define CONTROL(letter) ((letter)&0x1f)

/* A key that types a character has that character's code. */
enum key_code {
	PRESS_TAB = '\t',
	PRESS_ENTER = '\n',
	PRESS_ESCAPE = 0x1b,
	PRESS_UP = 0x110000, /* past Unicode */
	PRESS_DOWN,
	PRESS_LEFT,
	PRESS_RIGHT,
	PRESS_PAGE_UP,
	PRESS_PAGE_DOWN,
	PRESS_HOME,
	PRESS_END,
	PRESS_BACK_TAB,
	PRESS_BACKSPACE,
	PRESS_CLICK,
	PRESS_RESIZE,
	PRESS_F0,
};

#define PRESS_F(number) (PRESS_F0 + (number))

struct key {
	int code;
	int x, y; /* of a click */
};
