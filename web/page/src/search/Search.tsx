import { useEffect, useRef, useState } from "preact/hooks";
import { useQuery } from "../api/use-query";
import { Empty } from "../parts/Empty";
import { Loaded } from "../parts/Loaded";
import { LoadMore } from "../parts/LoadMore";
import { Page } from "../parts/Page";
import { sessions } from "../state/mirror";
import { route, sessionHref } from "../state/route";

const PAGE_HITS = 100;
const MOST_HITS = 1000;
const PAUSE_MS = 200;

/** Searches every transcript, or one session's. */
export function Search() {
  const { query } = route.value;
  const session = sessions.value.get(query.get("session") ?? "");
  const [typed, setTyped] = useState(query.get("text") ?? "");
  const [text, setText] = useState(typed.trim());
  const [shown, setShown] = useState(PAGE_HITS);
  const box = useRef<HTMLInputElement>(null);
  useEffect(() => box.current?.focus(), []);
  useEffect(() => {
    const timer = setTimeout(() => {
      setShown(PAGE_HITS);
      setText(typed.trim());
      // So that Back leads to these hits.
      history.replaceState(null, "", `#/search?${new URLSearchParams({ text: typed, session: session?.id ?? "" })}`);
    }, PAUSE_MS);
    return () => clearTimeout(timer);
  }, [typed]);
  const hits = useQuery("search", text ? { text, session: session?.id, limit: MOST_HITS } : undefined);

  return (
    <Page title={session ? `Search ${session.name}` : "Search"}>
      <input
        ref={box}
        class="filter"
        type="search"
        aria-label="Words"
        placeholder='Words, or "a phrase"'
        value={typed}
        onInput={({ currentTarget }) => setTyped(currentTarget.value)}
      />
      {text && (
        <Loaded query={hits}>
          {(found) => (
            <div class="stack">
              {found.length === 0 && <Empty headline="No transcript has those words" />}
              {found.slice(0, shown).map((hit) => (
                <a
                  key={`${hit.session_id} ${hit.seq}`}
                  class="card hit"
                  href={`${sessionHref(hit.session_id)}?at=${hit.seq}`}
                >
                  <span>
                    <strong>{hit.name}</strong> {hit.turn && <span class="quiet">turn {hit.turn}</span>}
                  </span>
                  {hit.text}
                </a>
              ))}
              {found.length > shown ? (
                <LoadMore key={shown} label="Show more" load={() => setShown(shown + PAGE_HITS)} />
              ) : (
                found.length === MOST_HITS && (
                  <p class="quiet">Those are the newest 1,000. More words find older ones.</p>
                )
              )}
            </div>
          )}
        </Loaded>
      )}
    </Page>
  );
}
