// The tutorial's program: prints the ten most frequent words of its input.
#include <algorithm>
#include <iostream>
#include <string>
#include <unordered_map>
#include <vector>

using Count = std::pair<std::string, long>;

#ifndef FIXED
[[gnu::noinline]] static std::vector<Count> count_words(std::istream &input)
{
	std::vector<Count> counts;

	for (std::string word; input >> word;) {
		auto is_word = [&](const Count &count) { return count.first == word; };
		auto found = std::find_if(counts.begin(), counts.end(), is_word);

		if (found == counts.end())
			counts.emplace_back(word, 1);
		else
			found->second++;
	}
	return counts;
}
#else
[[gnu::noinline]] static std::vector<Count> count_words(std::istream &input)
{
	std::unordered_map<std::string, long> counts;

	for (std::string word; input >> word;)
		counts[word]++;
	return { counts.begin(), counts.end() };
}
#endif

int main()
{
	std::vector<Count> counts = count_words(std::cin);

	std::sort(counts.begin(), counts.end(),
		  [](const Count &a, const Count &b) { return a.second > b.second; });
	for (size_t i = 0; i < counts.size() && i < 10; i++)
		std::cerr << counts[i].second << ' ' << counts[i].first << '\n';
}
