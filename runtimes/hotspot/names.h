/* Turns HotSpot's own forms of names into those that a profile shows. Both work in place. */
#pragma once

/* HotSpot keeps each half of a surrogate pair as a character, which UTF-8 does not allow. */
void java_text_to_utf8(char *text);

/*
 * "shop/Cart$$Lambda$7+0x00007f3c" becomes "shop.Cart$$Lambda": the JDK numbers the classes that it
 * generates, and differently in each run.
 */
void java_class_name_make_lasting(char *name);
