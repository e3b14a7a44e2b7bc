/* What is left of a frame's label once all that differs between two builds is taken out. */
#pragma once

#include <stdbool.h>

/* As in "[libz.so.1+0x4b2a0]". */
bool label_is_address(const char *label);
/* As in "parse (lex.c:12)", or "shop.Cart.total (Cart.java:~12)_[j]". */
bool label_has_position(const char *label);
/* As in "Report.build (app.py)_[j]", with or without a line. */
bool label_has_script_file(const char *label);

/*
 * Changes the label in place. Returns whether the frame is only a piece: it is then one with a
 * caller of the same name.
 */
bool make_name_lasting(char *label, bool keeps_file);
