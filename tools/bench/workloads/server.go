// Without an argument, serves JSON on loopback and prints its address. With one, loads that address.
package main

import (
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"sort"
	"time"
)

const (
	clients = 8
	// Never outlive a benchmark that was killed.
	lifetime = 10 * time.Minute
)

type record struct {
	ID   int
	Name string
}

func answer(writer http.ResponseWriter, request *http.Request) {
	records := make([]record, 100)
	for i := range records {
		records[i] = record{i, fmt.Sprintf("%s%x", request.FormValue("name"), i*7919%211)}
	}
	sort.Slice(records, func(a, b int) bool { return records[a].Name < records[b].Name })
	json.NewEncoder(writer).Encode(records)
}

func serve() {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(listener.Addr())
	log.Fatal(http.Serve(listener, http.HandlerFunc(answer)))
}

func ask(address string) {
	client := http.Client{Transport: &http.Transport{}}
	for {
		response, err := client.Get("http://" + address + "/?name=user")
		if err != nil {
			log.Fatal(err)
		}
		io.Copy(io.Discard, response.Body)
		response.Body.Close()
	}
}

func main() {
	if len(os.Args) == 1 {
		go serve()
	} else {
		for i := 0; i < clients; i++ {
			go ask(os.Args[1])
		}
	}
	time.Sleep(lifetime)
}
