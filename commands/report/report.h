/* `cairn report`. Returns the exit status. */
#pragma once

int report_main(int argc, char **argv);
