#pragma once

/* `cairn query`. argv[0] is the word "query". Returns the exit status. */
int query_main(int argc, char **argv);
