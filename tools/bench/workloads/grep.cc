// Only ever compiled: the standard library's templates take a compiler through much of its code.
#include <iostream>
#include <map>
#include <regex>
#include <string>

int main(int, char **argv)
{
	const std::regex pattern(argv[1]);
	std::map<std::string, int> counts;
	std::smatch match;

	for (std::string line; std::getline(std::cin, line);)
		if (std::regex_search(line, match, pattern))
			counts[match.str()]++;
	for (const auto &entry : counts)
		std::cout << entry.second << ' ' << entry.first << '\n';
}
