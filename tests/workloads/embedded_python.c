/* A program of another name with CPython inside. Its arguments are Python's. */
int Py_BytesMain(int count, char **arguments);

int main(int count, char **arguments)
{
	return Py_BytesMain(count, arguments);
}
