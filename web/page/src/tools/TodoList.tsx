import { fieldsOf, textOf } from "../api/json";

export const isDone = (todo: unknown): boolean => fieldsOf(todo).status === "completed";

export function TodoList({ todos }: { todos: unknown[] }) {
  return (
    <ul class="todos">
      {todos.map(fieldsOf).map(({ status, content }, at) => (
        <li key={at} data-status={textOf(status)}>
          <span class="unseen">{textOf(status)}: </span>
          {textOf(content)}
        </li>
      ))}
    </ul>
  );
}
