// Keeps the one WebSocket open, and hands its frames to whoever listens.

import { useEventListener, useIntervalFn } from '@vueuse/core'
import ReconnectingSocket from 'partysocket/ws'
import { onScopeDispose, ref } from 'vue'
import { token } from './rest'
import type { ClientFrame, ServerFrame } from './wire'

const HEARTBEAT_MS = 15_000

export const link = ref<'connecting' | 'online' | 'offline'>('connecting')

const listeners = new Set<(frame: ServerFrame) => void>()

const address = (): string =>
  `${location.origin.replace(/^http/, 'ws')}/api/ws/stream?${new URLSearchParams({ token: token.value })}`

const socket = new ReconnectingSocket(address, [], {
  startClosed: true,
  minReconnectionDelay: 300,
  maxReconnectionDelay: 4000,
  maxEnqueuedMessages: 0,
})

/** Returns the function that stops listening. */
export function onFrame(listener: (frame: ServerFrame) => void): () => void {
  listeners.add(listener)
  return () => listeners.delete(listener)
}

/** Does nothing while offline: whatever is still wanted is asked for again on `connected`. */
export function sendFrame(frame: ClientFrame): void {
  if (link.value === 'online') socket.send(JSON.stringify(frame))
}

export function reconnect(): void {
  socket.reconnect()
}

/** Holds the socket open for as long as the calling component lives. */
export function useSocket(onDrop: () => void): void {
  let heard = true

  socket.onmessage = ({ data }: MessageEvent<string>) => {
    const frame: ServerFrame = JSON.parse(data)
    heard = true
    if (frame.type === 'connected') link.value = 'online'
    for (const listener of listeners) listener(frame)
  }
  socket.onclose = () => {
    link.value = 'offline'
    onDrop()
  }

  // After a laptop's sleep or a change of network, a dead socket looks open until something is asked of it.
  useIntervalFn(() => {
    if (link.value !== 'online') return
    if (!heard) return reconnect()
    heard = false
    sendFrame({ type: 'ping' })
  }, HEARTBEAT_MS)

  // Trying tells the truth either way: a server on this machine is still there when the network is not.
  useEventListener(['online', 'offline'], reconnect)
  onScopeDispose(() => socket.close())
  reconnect()
}
